/* Markers for `ctl-stat --regions`. Link with libperftally_region.a or .so.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef PERFTALLY_H
#define PERFTALLY_H

#ifdef __cplusplus
extern "C" {
#endif

/* Opens the region `label` on the calling thread, inside those that are open there.
 * A label has 1 to 256 bytes, and is copied. Without ctl-stat the call does nothing.
 * It never prints, fails or changes errno. */
void perftally_begin(const char *label);

/* Closes the region that this thread opened with the same label. */
void perftally_end(const char *label);

#ifdef __cplusplus
}

namespace perftally {

/* Counts from here to the end of the scope. `label` must live that long. */
class Region {
public:
    explicit Region(const char *label) : label_(label) { perftally_begin(label_); }
    ~Region() { perftally_end(label_); }
    Region(const Region &) = delete;
    Region &operator=(const Region &) = delete;

private:
    const char *label_;
};

} /* namespace perftally */
#endif

#endif
