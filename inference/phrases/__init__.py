"""Speaking one phrase at a time, so that a listener only ever hears utterances that could be complete."""
