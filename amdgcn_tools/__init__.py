"""Control flow, occupancy, layouts and LDS bank conflicts from AMDGCN assembly."""
