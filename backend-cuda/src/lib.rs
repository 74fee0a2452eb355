//! The CUDA device, through cudarc and NVRTC.
