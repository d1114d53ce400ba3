//! Tells the files that have no lines to show. Content alone cannot: an author could pad a comment with NULs,
//! and so keep a source file out of the reviewer's diff.

use anteroom_schema::RepoPath;
use bstr::ByteSlice;

/// Formats that nobody reads as text. A file of any other name is shown, whatever it holds.
const EXTENSIONS: &str = "png apng jpg jpeg gif webp avif heic jxl ico icns bmp tif tiff tga dds ktx2 exr hdr psd \
                          woff woff2 ttf ttc otf eot mp3 wav ogg opus flac m4a aac mp4 webm mov mkv avi glb fbx \
                          blend pdf doc docx xls xlsx ppt pptx odt ods zip gz tgz bz2 xz zst br 7z tar jar whl \
                          nupkg wasm class pyc o a so dylib lib dll exe pdb bin dat db sqlite sqlite3 parquet \
                          npy npz onnx mo lockb pack idx";

/// By its name, and by being full of control bytes.
pub fn is_binary(path: &RepoPath, content: &[u8]) -> bool {
    let is_listed = |extension: &[u8]| {
        EXTENSIONS.split_whitespace().any(|listed| extension.eq_ignore_ascii_case(listed.as_bytes()))
    };
    let is_control = |byte: &&u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    path.name().rsplit_once_str(".").is_some_and(|(_, extension)| is_listed(extension))
        && content.contains(&0)
        && content.iter().filter(is_control).count() * 25 >= content.len()
}
