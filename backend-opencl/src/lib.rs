//! The OpenCL device, through ocl.
