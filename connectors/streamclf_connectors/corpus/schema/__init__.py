"""What a table or JSON file holds: its header, the role of each column, its cells and dates."""
