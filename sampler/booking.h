/* Pays what reading found due into the newest sample: to each thread, its process, its operator and
 * the tree alike, so that they add up. */
#pragma once

struct sampler;

void booking_book_tree(struct sampler *sampler);
