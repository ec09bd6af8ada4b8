//! Slash-separated paths, as text only.

use bstr::ByteSlice;

use super::{Definition, Param::Str, fixed};

pub const FUNCTIONS: &[Definition] = &[
    fixed("base osBase", &[Str], |c| {
        let name = c.str(0).rsplit_str("/").find(|name| !name.is_empty());
        c.text(name.unwrap_or(if c.str(0).is_empty() { b"." } else { b"/" }))
    }),
    fixed("dir osDir", &[Str], |c| c.text(clean(&c.str(0)[..c.str(0).rfind_byte(b'/').map_or(0, |slash| slash + 1)]))),
    fixed("clean osClean", &[Str], |c| c.text(clean(c.str(0)))),
    fixed("ext osExt", &[Str], |c| {
        let tail = &c.str(0)[c.str(0).rfind_byteset("./").unwrap_or(0)..];
        c.text(if tail.starts_with(b".") { tail } else { b"" })
    }),
    fixed("isAbs osIsAbs", &[Str], |c| Ok(c.str(0).starts_with(b"/").into())),
];

fn clean(path: &[u8]) -> Vec<u8> {
    let (rooted, mut names) = (path.starts_with(b"/"), Vec::<&[u8]>::new());
    for name in path.split_str("/") {
        match name {
            b"" | b"." => {}
            b".." if rooted || names.last().is_some_and(|last| last != b"..") => drop(names.pop()),
            _ => names.push(name),
        }
    }
    let start: &[u8] = if rooted {
        b"/"
    } else if names.is_empty() {
        b"."
    } else {
        b""
    };
    [start, &names.join(&b'/')].concat()
}
