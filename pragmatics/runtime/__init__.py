"""What any long computation needs: devices, seeds, processes, progress, and atomic writes."""
