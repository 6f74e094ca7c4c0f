"""The long-running agent: takes jobs from Celery, leases them, measures, spools and uploads."""
