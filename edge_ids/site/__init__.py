"""What is known about the site: its devices, their names and habits, and its history."""
