import os

from hypothesis import HealthCheck, settings

# Hundreds of tests start the command, and each would compile it again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.register_profile("thorough", parent=settings.get_profile("seeded"), derandomize=False, max_examples=3000)
settings.load_profile("seeded")
