"""What people and schedules do to the waterfall and to memory."""
