"""What gpuvet stores and passes between its parts. Each record is a released format."""
