//! Finds the devices that can run our kernels.
#![allow(unsafe_code)]

use std::sync::LazyLock;

use ocl::enums::{DeviceInfo as Query, DeviceInfoResult as Answer};
use ocl::flags::{DeviceFpConfig, DeviceType};
use sim_core::Result;
use sim_core::device::{DeviceInfo, Language};

use crate::{failure, unavailable};

const NEEDED_EXTENSIONS: [&str; 3] = ["cl_khr_fp64", "cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"];

#[derive(Clone)]
pub(crate) struct Found {
    pub platform: ocl::Platform,
    pub device: ocl::Device,
    pub info: DeviceInfo,
    /// Whether it takes NVIDIA's compiler options.
    pub is_nvidia: bool,
    pub largest_buffer: u64,
}

/// The usable devices, GPUs first. It fails at once, with the reason, if there is none.
pub fn device_infos() -> Result<Vec<DeviceInfo>> {
    Ok(devices()?.iter().map(|found| found.info.clone()).collect())
}

pub(crate) fn devices() -> Result<&'static [Found]> {
    // Some drivers do not survive being started from two threads at once.
    static DEVICES: LazyLock<Result<Vec<Found>, String>> = LazyLock::new(search);
    DEVICES.as_deref().map_err(|reason| unavailable(reason.as_str()))
}

fn search() -> Result<Vec<Found>, String> {
    let mut platforms = 0;
    // SAFETY: with no room for entries this only writes the count. ocl's own call would wait ten seconds and panic.
    let status = unsafe { ocl::ffi::clGetPlatformIDs(0, std::ptr::null_mut(), &mut platforms) };
    if status != 0 || platforms == 0 {
        return Err("no OpenCL platform is installed".into());
    }
    let all = ocl::Platform::list().into_iter().flat_map(|platform| {
        ocl::Device::list_all(platform)
            .unwrap_or_default()
            .into_iter()
            .filter_map(move |device| describe(platform, device).ok().flatten())
    });
    let mut found: Vec<_> = all.collect();
    found.sort_by_key(|found| !found.info.is_gpu);
    if found.is_empty() { Err("no OpenCL device has f64 and 64-bit atomics".into()) } else { Ok(found) }
}

fn describe(platform: ocl::Platform, device: ocl::Device) -> Result<Option<Found>> {
    macro_rules! ask {
        ($query:ident) => {
            match device.info(Query::$query).map_err(failure)? {
                Answer::$query(answer) => answer,
                _ => return Ok(None),
            }
        };
    }
    let (extensions, max_block) = (ask!(Extensions), ask!(MaxWorkItemSizes));
    let info = DeviceInfo {
        name: ask!(Name).trim().into(),
        language: Language::OpenCl,
        version: format!("{}, driver {}", platform.name().map_err(failure)?, ask!(DriverVersion)),
        is_gpu: ask!(Type).contains(DeviceType::GPU),
        memory: ask!(GlobalMemSize),
        compute_units: ask!(MaxComputeUnits) as usize,
        max_threads: ask!(MaxWorkGroupSize),
        max_block: std::array::from_fn(|axis| max_block.get(axis).copied().unwrap_or(1)),
        max_shared_bytes: ask!(LocalMemSize) as usize,
        exact_f32: ask!(SingleFpConfig)
            .contains(DeviceFpConfig::DENORM | DeviceFpConfig::CORRECTLY_ROUNDED_DIVIDE_SQRT),
    };
    let (largest_buffer, is_nvidia) = (ask!(MaxMemAllocSize), extensions.contains("cl_nv_compiler_options"));
    let is_usable = NEEDED_EXTENSIONS.iter().all(|needed| extensions.contains(needed));
    Ok(is_usable.then_some(Found { platform, device, info, is_nvidia, largest_buffer }))
}
