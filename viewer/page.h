/* The page, which cmake/embed_page.cmake makes from the files in viewer/page. */
#pragma once

/* A self-contained file has its data between the two. */
extern const unsigned char page_head[], page_tail[];
