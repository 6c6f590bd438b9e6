// What the inbox adds to the shell.

import "./inbox/files.js";
import "./inbox/held.js";
import "./inbox/keys.js";
import "./inbox/list.js";
import "./inbox/reading.js";
import "./inbox/seen.js";
