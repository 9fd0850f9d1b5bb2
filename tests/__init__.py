import os

# Most frameworks phone home by default. Set here, this precedes them in the tests and in the benchmarks alike.
os.environ.update(
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
    FASTMCP_CHECK_FOR_UPDATES="off",
    FASTMCP_TELEMETRY_MODE="off",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
    AGNO_TELEMETRY="false",
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TRACING_ENABLED="false",
    DO_NOT_TRACK="1",
)
