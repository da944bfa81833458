"""What Errand keeps about people. Each feature has its rules, keys, export and erase."""
