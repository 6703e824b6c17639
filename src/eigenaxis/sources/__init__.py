"""Each kind of data as row blocks with a map and a reduce. The only home of Dask."""
