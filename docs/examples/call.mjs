// Deploys on the local cloud from Node: npm install @temporalio/client, then
// cloudops dev -- node docs/examples/call.mjs deploy-1
import { Client, Connection, WorkflowExecutionAlreadyStartedError } from "@temporalio/client";

const connection = await Connection.connect({ address: process.env.TEMPORAL_ADDRESS });
const client = new Client({ connection, namespace: process.env.TEMPORAL_NAMESPACE });
const workflowId = process.argv[2];
const stageContext = {
  account: "local",
  application: "shop",
  stack: "main",
  strategy: "redblack",
  amiName: "shop-1.0",
  instanceType: "t3.micro",
  region: "us-east-1",
  subnetType: "internal",
  securityGroups: ["shop"],
  targetGroups: ["shop-main"],
  capacity: { min: 2, desired: 2, max: 4 },
};

try {
  await client.workflow.start("UntypedCloudOperationRunner", {
    workflowId,
    taskQueue: "cloud-operations",
    workflowIdConflictPolicy: "USE_EXISTING",
    workflowIdReusePolicy: "REJECT_DUPLICATE",
    args: [{ operationType: "createServerGroup", stageContext, actor: "release bot" }],
  });
} catch (error) {
  if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
}

const result = await client.workflow.getHandle(workflowId).result().catch((error) => {
  if (error.cause?.type !== "WorkflowFailed") throw error;
  return error.cause.details[0];
});
const succeeded = result.status === "SUCCEEDED";
console.log(result.status, succeeded ? result.output.serverGroupNameByRegion : result.errors);
process.exitCode = succeeded ? 0 : 1;
await connection.close();
