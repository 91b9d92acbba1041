"""Why a file is not read. A folder passes over these files, but not over a trace with a fault."""

from tilecast.errors import InputError

HEAD_CSV = 'a CSV with the header "time_s,yaw_deg,pitch_deg" and rows like "0.05,12.5,-3"'
BANDWIDTH_CSV = 'a CSV with the header "time_s,rate_mbps" and rows like "0,4.5"'


class NotATraceError(InputError):
    """The file is something else, as opposed to a trace with a fault in it."""


class UnknownFormatError(NotATraceError):
    @classmethod
    def of(cls, place: object, cause: str) -> "UnknownFormatError":
        return cls(
            f"{place}: unknown format: {cause}. Give a head trace as {HEAD_CSV}, or a bandwidth "
            f"trace as {BANDWIDTH_CSV}."
        )
