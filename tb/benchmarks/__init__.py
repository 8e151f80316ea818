"""The figures of `dojix bench`: one module a benchmark."""
