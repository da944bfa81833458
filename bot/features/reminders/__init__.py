"""Reminders: reading times, recurrence, and the stored records."""
