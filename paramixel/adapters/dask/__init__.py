"""Running on a Dask cluster.

    parent (site) - thread (cluster) - Dask scheduler (relay) - Dask worker - agent - keeper - workers

Dask only carries bytes between the parent and an agent, a child process of each Dask worker. No task is
submitted, so Dask has nothing to rerun. A "machine" here is one Dask worker.
"""
