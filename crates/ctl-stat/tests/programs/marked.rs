//! Touches pages in nested regions, beside a thread that touches many more.

use perftally_region::region;

unsafe extern "C" {
    safe fn touch_pages(pages: i64);
}

fn main() {
    std::thread::spawn(|| {
        loop {
            touch_pages(100);
        }
    });
    touch_pages(3000);
    let _outer = region("outer");
    touch_pages(500);
    for pages in [400, 600] {
        let _inner = region("inner");
        touch_pages(pages);
    }
}
