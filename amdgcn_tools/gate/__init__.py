"""The CI gate: rules, the diff, stored reports and the formats of CI systems."""
