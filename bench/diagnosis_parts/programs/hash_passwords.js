// Hashes passwords in Node's pool of four threads, while the main one waits: COUNT.
const { pbkdf2 } = require("node:crypto");

for (let user = 0; user < Number(process.argv[2]); user++) {
  pbkdf2(`password ${user}`, "salt", 100000, 32, "sha512", (error) => {
    if (error) throw error;
  });
}
