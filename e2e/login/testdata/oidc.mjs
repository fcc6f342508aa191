// Serves oidc-provider on loopback, with its own login and consent pages, and prints a line for each event that a test counts.
// Usage: node oidc.mjs PACKAGE_DIRECTORY PORT RESOURCE TOKEN_SECONDS
// @ts-check

/** @type {string[]} */
const [directory, port, resource, seconds] = process.argv.slice(2);
const { default: Provider, errors } = await import(`${directory}/lib/index.js`);

const provider = new Provider(`http://127.0.0.1:${port}`, {
  // The MCP server, which asks whether tokens are valid.
  clients: [{ client_id: 'resource', client_secret: 'resource', grant_types: [], response_types: [], redirect_uris: [] }],
  clockTolerance: 0,
  features: {
    registration: { enabled: true },
    revocation: { enabled: true },
    introspection: { enabled: true },
    resourceIndicators: {
      /** @type {(context: unknown, indicator: string) => object} */
      getResourceServerInfo(_, indicator) {
        if (indicator !== resource) throw new errors.InvalidTarget();
        return { scope: 'tools', audience: resource, accessTokenTTL: Number(seconds), accessTokenFormat: 'opaque' };
      },
    },
  },
});

provider.on('grant.success', (/** @type {{oidc: {params: {grant_type: string}}}} */ context) => console.log(`event ${context.oidc.params.grant_type}`));
for (const name of ['grant.error', 'grant.revoked']) provider.on(name, () => console.log(`event ${name}`));
provider.listen(Number(port), '127.0.0.1', () => console.log('listening'));
