"""The rules, in the order in which they are tried: deep causes before their symptoms."""

from lastgasp.diagnosis.rule import Rule

RULES: list[Rule] = []
