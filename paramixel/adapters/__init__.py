"""Bridges to unittest, pytest and Dask."""
