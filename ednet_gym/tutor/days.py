"""Converting between dates and the days since 1970 that a guide counts in.

As in the logs, a date means the start of that day, and a time without an offset is local time.
"""

from datetime import date, datetime, time

from ednet_gym.core.errors import EdNetError

DAY_SECONDS = 86_400


def day_number(name: str, when: object) -> float:
    """Read a date, a datetime or its ISO text. `name` is what an error calls the value."""
    try:
        if isinstance(when, str):
            when = (datetime if ":" in when else date).fromisoformat(when.strip())
        if not isinstance(when, date):
            raise ValueError
        # A plain datetime is needed, because pandas' own would take a missing offset for UTC.
        moment = datetime.combine(when, when.timetz() if isinstance(when, datetime) else time())
        return moment.timestamp() / DAY_SECONDS
    except (ValueError, OverflowError, OSError):
        raise EdNetError(f"{name} must be a date such as 2027-06-01, not {when!r:.100}.") from None


def local_date(day: float) -> date:
    return date.fromtimestamp(round(day * DAY_SECONDS))
