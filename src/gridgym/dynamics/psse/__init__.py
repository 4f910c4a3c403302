"""The raw and dyr files of PSS/E."""
