"""Operations on how a server group scales: its processes, tags, options, schedules, policies and alarms."""
