/* The descriptors that mssample was started with are the command's. The other end of a pipe, or
 * whoever waits for a lock, must see the command close them. */
#pragma once

#include "config/config.h"

/* Call once the command has them. Standard error stays open, and so does any through which an
 * output's path leads, such as /dev/stdout. */
void descriptors_let_go(const struct config *config);
