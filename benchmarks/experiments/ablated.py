"""`expected`, each with one idea taken out."""

from unittest.mock import patch

from tilecast.client.abr import expected


class ShortSighted(expected.Expected):
    """It sees a key frame only as part of the first tile that needs it."""

    def plan(self, outlook):
        outlook.keys = None
        return super().plan(outlook)


class Spendthrift(expected.Expected):
    """It fills the link, however little the last bytes are worth."""

    def plan(self, outlook):
        with patch.object(expected, "THRIFT", 0):
            return super().plan(outlook)
