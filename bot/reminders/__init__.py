"""When reminders are due: reading times, recurrence, and the clock that fires them."""
