"""Carries out a run of a built program, and makes its report, timeline and waves."""
