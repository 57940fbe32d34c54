"""Fast paths for the core ops. Each gives the bits that the op's definition in spec/ gives."""
