"""Shrinks a script or a notebook to a few readable lines that have the same crash."""

from lastgasp.reduce.script.bundle import own_files
from lastgasp.reduce.script.program import Program, find_program
from lastgasp.reduce.script.reduction import ScriptReduction, reduce_script

__all__ = ["Program", "ScriptReduction", "find_program", "own_files", "reduce_script"]
