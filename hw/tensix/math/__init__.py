"""The `tensix_math` block: the Src and Dst registers, the matrix unit and the vector unit."""
