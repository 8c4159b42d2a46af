-- The tables and columns of Nsight Systems' export, version 3.20, that a capture can fill.
-- A column that cutrace does not record is NULL, or 0 where that schema forbids NULL.
CREATE TABLE META_DATA_EXPORT (name TEXT NOT NULL, value TEXT);
INSERT INTO META_DATA_EXPORT VALUES
  ('EXPORT_PRODUCT_NAME', 'cutrace'), ('EXPORT_SCHEMA_VERSION', '3.20.3'),
  ('EXPORT_SCHEMA_VERSION_MAJOR', '3'), ('EXPORT_SCHEMA_VERSION_MINOR', '20'),
  ('EXPORT_SCHEMA_VERSION_MICRO', '3');
CREATE TABLE TARGET_INFO_SESSION_START_TIME (utcEpochNs INTEGER, utcTime TEXT, localTime TEXT);
CREATE TABLE ANALYSIS_DETAILS (
  globalVid INTEGER DEFAULT 0, duration INTEGER, startTime INTEGER DEFAULT 0, stopTime INTEGER);
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE PROCESSES (globalPid INTEGER, pid INTEGER, name TEXT);
CREATE TABLE ThreadNames (nameId INTEGER NOT NULL, priority INTEGER, globalTid INTEGER);
CREATE TABLE TARGET_INFO_GPU (
  vmId INTEGER DEFAULT 0, id INTEGER UNIQUE, name TEXT, busLocation TEXT, totalMemory INTEGER,
  clockRate INTEGER, smCount INTEGER, uuid TEXT, chipName TEXT, cuDevice INTEGER,
  computeMajor INTEGER, computeMinor INTEGER);

CREATE TABLE ENUM_CUDA_MEMCPY_OPER (id INTEGER PRIMARY KEY, name TEXT, label TEXT);
CREATE TABLE ENUM_CUDA_MEM_KIND (id INTEGER PRIMARY KEY, name TEXT, label TEXT);
WITH kinds (id, label) AS (VALUES
  (0, 'Pageable'), (1, 'Pinned'), (2, 'Device'), (3, 'Array'), (4, 'Managed'),
  (5, 'Device Static'), (6, 'Managed Static'), (7, 'Unknown'))
INSERT INTO ENUM_CUDA_MEM_KIND
  SELECT id, 'CUDA_MEMOPR_MEMORY_KIND_' || upper(replace(label, ' ', '_')), label FROM kinds;
CREATE TABLE ENUM_CUDA_DEV_MEM_EVENT_OPER (id INTEGER PRIMARY KEY, name TEXT, label TEXT);
INSERT INTO ENUM_CUDA_DEV_MEM_EVENT_OPER VALUES
  (0, 'CUDA_DEV_MEM_EVENT_OPR_ALLOCATION', 'Allocation'),
  (1, 'CUDA_DEV_MEM_EVENT_OPR_DEALLOCATION', 'Deallocation');
CREATE TABLE ENUM_CUPTI_SYNC_TYPE (id INTEGER PRIMARY KEY, name TEXT, label TEXT);
INSERT INTO ENUM_CUPTI_SYNC_TYPE VALUES
  (1, 'CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE', 'Event sync'),
  (3, 'CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE', 'Stream sync'),
  (4, 'CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE', 'Context sync');

CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (
  start INTEGER, end INTEGER, eventClass INTEGER, globalTid INTEGER, correlationId INTEGER,
  nameId INTEGER, returnValue INTEGER, callchainId INTEGER);
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (
  start INTEGER, end INTEGER, deviceId INTEGER, contextId INTEGER, greenContextId INTEGER,
  streamId INTEGER, correlationId INTEGER, globalPid INTEGER, demangledName INTEGER,
  shortName INTEGER, mangledName INTEGER, launchType INTEGER, cacheConfig INTEGER,
  registersPerThread INTEGER, gridX INTEGER, gridY INTEGER, gridZ INTEGER, blockX INTEGER,
  blockY INTEGER, blockZ INTEGER, staticSharedMemory INTEGER, dynamicSharedMemory INTEGER,
  localMemoryPerThread INTEGER, localMemoryTotal INTEGER DEFAULT 0, gridId INTEGER DEFAULT 0,
  sharedMemoryExecuted INTEGER, graphNodeId INTEGER, sharedMemoryLimitConfig INTEGER);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (
  start INTEGER, end INTEGER, deviceId INTEGER, contextId INTEGER DEFAULT 0,
  greenContextId INTEGER, streamId INTEGER DEFAULT 0, correlationId INTEGER, globalPid INTEGER,
  bytes INTEGER, copyKind INTEGER, deprecatedSrcId INTEGER, srcKind INTEGER, dstKind INTEGER,
  srcDeviceId INTEGER, srcContextId INTEGER, dstDeviceId INTEGER, dstContextId INTEGER,
  migrationCause INTEGER, graphNodeId INTEGER, virtualAddress INTEGER, copyCount INTEGER);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET (
  start INTEGER, end INTEGER, deviceId INTEGER, contextId INTEGER, greenContextId INTEGER,
  streamId INTEGER, correlationId INTEGER, globalPid INTEGER, value INTEGER, bytes INTEGER,
  graphNodeId INTEGER, memKind INTEGER);
CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (
  start INTEGER, end INTEGER, deviceId INTEGER DEFAULT 0, contextId INTEGER,
  greenContextId INTEGER, streamId INTEGER, correlationId INTEGER, globalPid INTEGER,
  deprecatedSyncType INTEGER, syncType INTEGER, eventId INTEGER DEFAULT 0, eventSyncId INTEGER);
CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (
  start INTEGER, end INTEGER, deviceId INTEGER, contextId INTEGER, greenContextId INTEGER,
  streamId INTEGER, correlationId INTEGER, globalPid INTEGER, graphId INTEGER,
  graphExecId INTEGER DEFAULT 0);
CREATE TABLE NVTX_EVENTS (
  start INTEGER, end INTEGER, eventType INTEGER, rangeId INTEGER, category INTEGER, color INTEGER,
  text TEXT, globalTid INTEGER, endGlobalTid INTEGER, textId INTEGER, domainId INTEGER DEFAULT 0,
  uint64Value INTEGER, int64Value INTEGER, doubleValue REAL, uint32Value INTEGER,
  int32Value INTEGER, floatValue REAL, jsonTextId INTEGER, jsonText TEXT, binaryData TEXT);
CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS (
  start INTEGER, globalPid INTEGER, deviceId INTEGER DEFAULT 0, contextId INTEGER DEFAULT 0,
  address INTEGER, pc INTEGER DEFAULT 0, bytes INTEGER, memKind INTEGER,
  memoryOperationType INTEGER, name TEXT, correlationId INTEGER, streamId INTEGER);
CREATE TABLE CUDA_UM_CPU_PAGE_FAULT_EVENTS (
  start INTEGER, globalPid INTEGER, address INTEGER, originalFaultPc INTEGER,
  CpuInstruction INTEGER DEFAULT 0, module INTEGER DEFAULT 0, unresolvedFaultPc INTEGER,
  sourceFile INTEGER, sourceLine INTEGER);
CREATE TABLE CUDA_UM_GPU_PAGE_FAULT_EVENTS (
  start INTEGER, end INTEGER, globalPid INTEGER, deviceId INTEGER, address INTEGER,
  numberOfPageFaults INTEGER, faultAccessType INTEGER DEFAULT 0);

-- The last two columns are cutrace's own.
CREATE TABLE CUDA_CALLCHAINS (
  id INTEGER, symbol INTEGER, module INTEGER, unresolved INTEGER, originalIP INTEGER,
  stackDepth INTEGER, sourceFile INTEGER, sourceLine INTEGER, PRIMARY KEY (id, stackDepth))
  WITHOUT ROWID;
CREATE TABLE ENUM_SAMPLING_THREAD_STATE (id INTEGER PRIMARY KEY, name TEXT, label TEXT);
INSERT INTO ENUM_SAMPLING_THREAD_STATE VALUES (1, 'Running', 'Running');
-- The last column is cutrace's own.
CREATE TABLE COMPOSITE_EVENTS (
  id INTEGER PRIMARY KEY, start INTEGER, cpu INTEGER, threadState INTEGER DEFAULT 1,
  globalTid INTEGER, cpuCycles INTEGER DEFAULT 1, callchainId INTEGER);
CREATE VIEW SAMPLING_CALLCHAINS AS
  SELECT e.id, symbol, module, NULL AS kernelMode, NULL AS thumbCode, unresolved,
    NULL AS specialEntry, originalIP, NULL AS unwindMethod, stackDepth, sourceFile, sourceLine
  FROM COMPOSITE_EVENTS e JOIN CUDA_CALLCHAINS c ON c.id = e.callchainId;

-- cutrace's own. Each table of the report is added to these, from its columns.
CREATE TABLE CUTRACE_PROCESSES (
  globalPid INTEGER, pid INTEGER, host TEXT, rank INTEGER, command TEXT, mode TEXT, state TEXT,
  eventShare REAL, job TEXT, exitStatus INTEGER);
CREATE TABLE CUTRACE_LINES (
  callchainId INTEGER PRIMARY KEY, site TEXT, function TEXT, ownSite TEXT, operator TEXT,
  backward TEXT);
CREATE TABLE CUTRACE_THREAD_STATES (
  start INTEGER, end INTEGER, globalTid INTEGER, state TEXT, callchainId INTEGER,
  holderGlobalTid INTEGER);
CREATE TABLE CUTRACE_STEP_TIMES (
  start INTEGER, end INTEGER, globalPid INTEGER, firstStep INTEGER, steps INTEGER, maxNs INTEGER);
