"""What every layer uses: array types, memory, notes, progress and text."""
