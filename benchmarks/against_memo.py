"""Tabular recursion beside memo, warm and under jax.jit, in float64, with the answers checked equal.

It needs Python 3.12 and `pip install memo-lang`, which is not a dependency of the project.
"""

import jax
import jax.numpy as jnp
import numpy as np
from memo import memo
from timing import report, seconds

import pragmatics as rsa

jax.config.update("jax_enable_x64", True)
generator = np.random.default_rng(0)
U = W = Z = jnp.arange(1)


def truth(*shape):
    """Random, with a true word for each world and a true world for each word."""
    table = generator.random(shape) < 0.3
    return (table | np.eye(shape[-1], dtype=bool)).astype(float)


@jax.jit
def entry(table, u, w):
    return table[u, w]


@jax.jit
def entry_given(table, z, u, w):
    return table[z, u, w]


def memo_levels():
    """memo reads its domains when a model is defined, so each size defines the levels anew."""

    @memo
    def literal[u: U, w: W](table: ...):
        listener: knows(u)
        listener: chooses(w in W, wpp=entry(table, u, w))
        return Pr[listener.w == w]

    @memo
    def deeper[u: U, w: W](below: ..., alpha):
        listener: thinks[
            speaker : given(w in W, wpp=1),
            speaker : chooses(u in U, wpp=entry(below, u, w) ** alpha),
        ]
        listener: observes[speaker.u] is u
        listener: chooses(w in W, wpp=Pr[speaker.w == w])
        return Pr[listener.w == w]

    def at_depth(table, alpha, depth):
        below = literal(table)
        for _ in range(depth):
            below = deeper(below, alpha)
        return below

    return at_depth


def memo_with_a_latent():
    @memo
    def literal[z: Z, u: U, w: W](table: ...):
        listener: knows(z, u)
        listener: chooses(w in W, wpp=entry_given(table, z, u, w))
        return Pr[listener.w == w]

    @memo
    def pragmatic[u: U, w: W](below: ..., alpha):
        listener: thinks[
            speaker : given(z in Z, w in W, wpp=1),
            speaker : chooses(u in U, wpp=entry_given(below, z, u, w) ** alpha),
        ]
        listener: observes[speaker.u] is u
        listener: chooses(w in W, wpp=Pr[speaker.w == w])
        return Pr[listener.w == w]

    return lambda table, alpha: pragmatic(literal(table), alpha)


def check(case, ours, theirs, *arguments):
    """Both sides start from a table in memory, and end with probabilities."""
    np.testing.assert_allclose(ours().probs.numpy(), theirs(*arguments), atol=1e-8)
    sides = (lambda: ours().probs, lambda: theirs(*arguments).block_until_ready())
    report(case, *(seconds(side, 101) for side in sides), "memo")


U = W = jnp.arange(1000)
table, levels = truth(1000, 1000), memo_levels()
lexicon = rsa.Lexicon(table, range(1000), range(1000))
check(
    "1,000 x 1,000, depth 10",
    lambda: rsa.recurse(lexicon, 10, alpha=1.5).table(),
    jax.jit(lambda t, a: levels(t, a, 10)),
    jnp.array(table),
    1.5,
)

U = W = jnp.arange(50)
table, levels, alphas = truth(50, 50), memo_levels(), np.linspace(0.5, 3, 1000)
lexicon, grid = rsa.Lexicon(table, range(50), range(50)), rsa.grid(alpha=alphas)
mapped = jax.jit(jax.vmap(lambda t, a: levels(t, a, 3), (None, 0)))
check(
    "50 x 50, depth 3, 1,000 alphas",
    lambda: rsa.recurse(lexicon, 3, alpha=grid).table(),
    mapped,
    jnp.array(table),
    jnp.array(alphas),
)

U = W = Z = jnp.arange(100)
table = truth(100, 100, 100)
lexicon = rsa.Lexicon(table.transpose(1, 2, 0), range(100), range(100), latents={"z": range(100)})
agent = rsa.Listener(rsa.Speaker(rsa.LiteralListener(lexicon), alpha=1.5), infers="z")
check(
    "a latent of 100 over 100 x 100, by Pyro",
    lambda: agent.table(kernel=False).marginal("world"),
    jax.jit(memo_with_a_latent()),
    jnp.array(table),
    1.5,
)
