"""A sketch of a launch: a few workgroups run only the instructions that decide paths and addresses."""
