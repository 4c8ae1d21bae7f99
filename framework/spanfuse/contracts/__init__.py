"""What components are, and what they are handed."""
