"""A stand-in for DataHub's metadata service, for machines that cannot run the real one."""

from toolkit.datahub.sandbox.start import sandbox

__all__ = ["sandbox"]
