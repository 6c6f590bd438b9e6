// What every page does. docs/contributing.md says how a template asks for each of these.

import "./shell/actions.js";
import "./shell/alerts.js";
import "./shell/live.js";
