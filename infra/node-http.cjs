// Stands in for node:http in the bundles. An `import` of it reads every export, and one of those loads all of undici,
// which takes 25 ms.
module.exports = process.getBuiltinModule('node:http');
