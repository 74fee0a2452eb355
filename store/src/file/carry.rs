//! Carrying over what a user has added to a file that is written anew.

use hdf5::plist::ObjectCopy;
use hdf5::{Group, LinkType, Location, LocationToken, LocationType};

use super::{Reader, Writer, location, sys};
use crate::error::{Cause, Error, Result};

impl Writer {
    /// Copies every object, link and attribute that `earlier` has and this file lacks, but for some groups at its root.
    pub(crate) fn carry_over(&self, earlier: &Reader, left_out: &[&str]) -> Result<()> {
        let carried =
            self.edit(|file| Ok(Carrier { to: file, left_out, seen: Vec::new() }.group(&earlier.file, file)))?;
        carried.map_err(|error| Error::Write {
            path: earlier.path().into(),
            cause: format!("what has been added to it cannot be carried over: {}", error.describe()),
        })
    }
}

struct Carrier<'a> {
    to: &'a hdf5::File,
    left_out: &'a [&'a str],
    /// The groups so far with their paths, since links can make a cycle.
    seen: Vec<(LocationToken, String)>,
}

impl Carrier<'_> {
    fn group(&mut self, from: &Group, to: &Group) -> hdf5::Result<()> {
        self.seen.push((from.loc_info()?.token, to.name()));
        attributes(from, to)?;
        let links = from.iter_visit_default(Vec::new(), |_, name, info, links| {
            links.push((name.to_owned(), info.link_type));
            true
        })?;
        let (is_root, left_out) = (self.seen.len() == 1, self.left_out);
        links.iter().filter(|(name, _)| !(is_root && left_out.contains(&name.as_str()))).try_for_each(|(name, kind)| {
            match kind {
                LinkType::Hard => self.object(from, name, to),
                _ if to.link_exists(name) => Ok(()),
                _ => sys::copy_link(from, name, *kind == LinkType::Soft, to),
            }
        })
    }

    fn object(&mut self, from: &Group, name: &str, to: &Group) -> hdf5::Result<()> {
        let (info, is_new) = (from.loc_info_by_name(name)?, !to.link_exists(name));
        if info.loc_type == LocationType::Group {
            return match self.seen.iter().find(|(token, _)| *token == info.token) {
                Some((_, path)) => to.link_hard(path, name),
                None => self.group(&from.group(name)?, &if is_new { to.create_group(name) } else { to.group(name) }?),
            };
        }
        let object = from.open_by_token(info.token)?;
        if is_new {
            let bare = ObjectCopy::build().copy_without_attr(true).finish()?;
            object.copy_to_with_props(to, name, Some(&bare), None)?;
        }
        if info.loc_type != LocationType::Dataset {
            return Ok(());
        }
        attributes(&object, &location(self.to, &format!("{}/{name}", to.name()))?)
    }
}

fn attributes(from: &Location, to: &Location) -> hdf5::Result<()> {
    let present = to.attr_names()?;
    let mut added = from.attr_names()?.into_iter().filter(|name| !present.contains(name));
    added.try_for_each(|name| sys::copy_attribute(&from.attr(&name)?, &name, to))
}
