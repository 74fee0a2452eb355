//! The XDMF sidecar through which ParaView reads a curvilinear grid.

use std::fs;
use std::path::{Path, PathBuf};

use super::history::Frame;
use crate::error::InFile;
use crate::file::Draft;
use crate::{Layout, Result};

const PROLOGUE: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!-- Written by sim. -->\n";

/// With `.xdmf`, ParaView would also offer its Xdmf3 reader, which fails on hyperslabs.
pub fn sidecar(data: &Path) -> PathBuf {
    data.with_extension("xdmf2")
}

pub fn is_ours(sidecar: &Path) -> bool {
    fs::read(sidecar).is_ok_and(|text| text.starts_with(PROLOGUE.as_bytes()))
}

/// Describes the `frames` in the file `data`, if their grid is curvilinear.
pub fn write(data: &Path, layout: &Layout, frames: &[Frame]) -> Result<()> {
    if !layout.curvilinear {
        return Ok(());
    }
    if sidecar(data).exists() && !is_ours(&sidecar(data)) {
        if data.ends_with(crate::RUN_FILE) {
            tracing::warn!("{} was not written by sim, so it is left alone", sidecar(data).display());
        }
        return Ok(());
    }
    let file = &*data.file_name().unwrap_or_default().to_string_lossy();
    let series = Series { file, layout, frames: frames.len() };
    let grids: String = frames.iter().enumerate().map(|(index, frame)| series.grid(index, frame.moment.time)).collect();
    let mesh = series.mesh();
    let text = format!(
        "{PROLOGUE}<Xdmf Version=\"2.0\">\n<Domain>\n{mesh}\
         <Grid Name=\"run\" GridType=\"Collection\" CollectionType=\"Temporal\">\n{grids}</Grid>\n</Domain>\n</Xdmf>\n"
    );
    let draft = Draft::of(&sidecar(data));
    fs::write(&draft.path, text).writing(&draft.target)?;
    draft.publish()
}

struct Series<'a> {
    file: &'a str,
    layout: &'a Layout,
    frames: usize,
}

impl Series<'_> {
    /// The topology and geometry, which all frames refer to.
    fn mesh(&self) -> String {
        let nodes = self.layout.shape(&self.layout.nodes(&self.layout.grid.whole()), None);
        let mut coordinates: String =
            self.layout.mesh_datasets().iter().map(|name| self.item(name, &nodes, 8)).collect();
        let topology = if let [nodes] = nodes[..] {
            // XDMF has no structured curve, so that becomes a list of segments along y = 0.
            coordinates += &listed("Float", &[nodes], &vec![0; nodes]);
            let ends: Vec<_> = (1..nodes).flat_map(|node| [node - 1, node]).collect();
            let (cells, ends) = (nodes - 1, listed("Int", &[nodes - 1, 2], &ends));
            format!("TopologyType=\"Polyline\" NodesPerElement=\"2\" NumberOfElements=\"{cells}\">{ends}")
        } else {
            format!("TopologyType=\"{}DSMesh\" Dimensions=\"{}\">", nodes.len(), spaced(&nodes))
        };
        let geometry = if nodes.len() == 3 { "X_Y_Z" } else { "X_Y" };
        format!("<Topology {topology}</Topology>\n<Geometry GeometryType=\"{geometry}\">{coordinates}</Geometry>\n")
    }

    fn grid(&self, frame: usize, time: f64) -> String {
        let attributes: String = self.layout.fields.iter().map(|name| self.attribute(name, frame)).collect();
        format!(
            " <Grid Name=\"frame {frame}\" GridType=\"Uniform\">\n  <Time Value=\"{time:?}\"/>\n  \
             <Topology Reference=\"/Xdmf/Domain/Topology[1]\"/>\n  \
             <Geometry Reference=\"/Xdmf/Domain/Geometry[1]\"/>\n{attributes} </Grid>\n"
        )
    }

    fn attribute(&self, name: &str, frame: usize) -> String {
        let (dimensions, whole) = (self.layout.grid.dimensions(), self.layout.grid.whole());
        let start = [vec![frame], vec![0; dimensions]].concat();
        let start_stride_count = [start, vec![1; dimensions + 1], self.layout.shape(&whole, Some(1))].concat();
        format!(
            "  <Attribute Name=\"{}\" AttributeType=\"Scalar\" Center=\"Cell\">\
             <DataItem ItemType=\"HyperSlab\" Dimensions=\"{}\" NumberType=\"Float\" Precision=\"{}\">\
             {}{}</DataItem></Attribute>\n",
            escaped(name),
            spaced(&self.layout.shape(&whole, None)),
            self.layout.precision.bytes(),
            listed("Int", &[3, dimensions + 1], &start_stride_count),
            self.item(name, &self.layout.shape(&whole, Some(self.frames)), self.layout.precision.bytes()),
        )
    }

    fn item(&self, dataset: &str, shape: &[usize], bytes: usize) -> String {
        format!(
            "<DataItem Dimensions=\"{}\" NumberType=\"Float\" Precision=\"{bytes}\" Format=\"HDF\">{}:/{}</DataItem>",
            spaced(shape),
            self.file,
            escaped(dataset)
        )
    }
}

/// A data item whose values stand in the text.
fn listed(kind: &str, shape: &[usize], values: &[usize]) -> String {
    format!(
        "<DataItem Dimensions=\"{}\" NumberType=\"{kind}\" Format=\"XML\">{}</DataItem>",
        spaced(shape),
        spaced(values)
    )
}

fn spaced(numbers: &[usize]) -> String {
    numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(" ")
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
