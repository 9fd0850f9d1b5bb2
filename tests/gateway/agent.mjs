// An agent with one tool. Prints what the tool was run with, and the answer.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, jsonSchema, stepCountIs, streamText, tool } from "ai";

const { baseURL, isOpenAI, stream, schema } = JSON.parse(process.argv[2]);
const provider = (isOpenAI ? createOpenAICompatible : createAnthropic)({ name: "local", baseURL, apiKey: "sk-secret" });
const ran = [];
const tail = tool({ inputSchema: jsonSchema(schema), execute: async (input) => ran.push(input) });
const result = await (stream ? streamText : generateText)({
  model: provider("small"),
  prompt: "Show the log.",
  tools: { tail },
  stopWhen: stepCountIs(5),
  maxRetries: 0,
});
const text = await result.text;
console.log(JSON.stringify({ ran, text }));
