//! The allocator, for C libraries too. Before 2.38, glibc's cannot reuse the aligned buffers that zlib frees, and a
//! busy daemon grew to four times the size.

use tikv_jemallocator::Jemalloc;

#[global_allocator]
static ALLOCATOR: Jemalloc = Jemalloc;

/// Has freed memory go back to the system even while the process rests. That takes a thread, so it cannot be the
/// default: the sandboxes' forker must have only one.
pub fn give_back_when_idle() {
    if let Err(error) = tikv_jemalloc_ctl::background_thread::write(true) {
        tracing::warn!(%error, "freed memory will go back only while there is work");
    }
}
