"""What every family draws with. Matplotlib is imported when the first picture is drawn."""
