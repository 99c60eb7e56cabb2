// Classifies every feature of the pinned runtime, from `features/src/lib.rs` and each flag's readers
// in Codex's source. test/provider/features.test.ts fails until a new feature is listed here.

import { splitWords } from '../util/lines.ts';

/** Features that are off under every grant but `'unrestricted'`. */
export const DISABLED_FEATURES: readonly string[] = splitWords(
  // Start agents or turns of their own, which would not run under the grant.
  `multi_agent multi_agent_v2 agent_message_board agent_message_board_mcp goals
  wake_on_agent_messages`,
  // Act outside the sandbox, or share state with other threads.
  `memories external_agent_memory_import chronicle hooks apps enable_mcp_apps plugins
  tool_suggest skill_mcp_dependency_install config_tools artifact image_generation
  multi_env_copy_file mcp_connection_sharing`,
  // Widen or replace the sandbox, or copy host state into it.
  `request_permissions_tool exec_permission_approvals shell_snapshot shell_snapshot_v2
  use_legacy_landlock credential_masking`,
  // Load instructions or servers from the host or the executor.
  `host_skills_read pathless_host_skills executor_plugin_reconciliation
  executor_capability_discovery executor_capability_discovery_v2 multi_environment_mcp
  reuse_executor_config_for_mcp`,
  // Add or rename tools. Containment is tested with the default tools only.
  `code_mode code_mode_only code_mode_only_strict_3p_tools code_mode_tool_search
  current_time_reminder defer_current_time_tool deferred_executor
  default_mode_request_user_input send_message_to_user_async token_budget context_management
  additional_context_getter prefer_search_mcp mcp_tool_list_changed non_prefixed_mcp_tool_names`,
  // Change the history or the model during a turn, which delivery tracking cannot observe.
  `async_compaction step_model_switching`,
);

/** Features that are off under `grant: 'none'`, and that a grant with fields needs. */
export const SANDBOX_FEATURES: readonly string[] = [
  'shell_tool',
  'view_image',
  'sleep_tool',
  'network_proxy',
];

/** Features that cannot extend a grant. They keep the user's setting. */
export const NEUTRAL_FEATURES: readonly string[] = splitWords(
  // Read only by the TUI, the CLI or the desktop app.
  `bedrock_setup_wizard browser_annotation_api browser_use browser_use_external
  browser_use_full_cdp_access chatgpt_account_switching cli_daybreak cli_resume_account_check
  computer_use daemon_auto_start daemon_updates gateway_setup_wizard gcp_setup_wizard
  in_app_browser in_app_chat in_app_dictation in_app_local_automation in_app_updates
  in_app_voice mentions_v2 pets pets_creation terminal_visualization_instructions tui_dots
  tui_extensions_statusline tui_multi_backend tui_workspace workspace_dependencies`,
  // Refine agents, goals, apps, plugins or image generation, and do nothing while those are off.
  `apps_early_resource_discovery apps_resource_links async_compaction_root_only auth_elicitation
  catalog_apps_instructions codex_apps_mcp_2026_07_28 connector_tool_result_passthrough
  defer_async_user_messaging defer_goal_tools defer_image_generation defer_mailbox_preemption
  hide_model_catalog_in_context image_generation_animation image_generation_minimal_rewrite
  image_generation_prompt_guidance model_catalog_in_context model_catalog_lookup
  multi_agent_v2_dynamic_tools plugin_sharing recommended_plugins remote_plugin
  simplified_selection_hints subagent_default_context_limits subagent_thread_environments`,
  // Refine approvals and automatic review. An exposed thread requests no approval.
  `guardian_approval guardian_audio_transcription guardian_conversation_history_tools
  guardian_denial_reconsideration guardian_enhanced_node_repl_transcripts
  guardian_include_additional_context guardian_native_multi_agent_history
  guardian_nested_approval_context guardian_node_repl_transcript_images guardian_recorded_items
  guardian_reuse_parent_compaction guardian_root_handoff_context
  guardian_trust_orchestrator_connectors guardianv2 guardianv2_decisions_comparison guardianv3
  guardianv3.shadow_enabled tool_call_mcp_elicitation write_stdin_approval`,
  // Select a kind of web search. The `web_search` setting overrides them.
  `standalone_web_search web_search_cached web_search_indexed_default web_search_request`,
  // Implement commands, scripts and granted MCP servers, within the same limits.
  `apply_patch_streaming_events code_mode_all_tools_schema code_mode_host
  code_mode_host_output_truncation code_mode_interrupt code_mode_mcp_result_dedup
  code_mode_prewarm code_mode_schema_composition instant_interrupt interrupt_on_cancel
  login_shell_package_path mcp_2026_07_28 mcp_direct_call_mixed_output mcp_lazy_stdio_startup
  mcp_oauth_refresh_coordination mcp_refresh_reason_telemetry mcp_shared_repl_cwd
  nonfatal_clock_read_errors prefer_mxc skip_host_skill_discovery truncate_mcp_arguments
  unified_exec unified_exec_tty use_xaa windows_sandbox_service`,
  // Provider transport, authentication and service tiers.
  `api_key_cyber_access_programs api_key_model_discovery app_server_websocket_compression
  concurrent_reasoning_summaries daybreak_program_propagation enable_request_compression
  fast_mode output_token_replay psp reasoning_effort_override respect_system_proxy
  restored_history_prewarm runtime_agent_instances secret_auth_storage system_proxy_fallback
  ultrafast_mode unbounded_connection_retries use_agent_identity`,
  // Storage, metrics and notifications.
  `backend_first_thread_delete background_paginated_rollout_migration content_item_kinds
  critical_path_timing cwd_relative_turn_diffs executed_tool_call_metadata
  file_backed_tool_audio local_thread_store_compression omit_app_server_notification_media
  prevent_idle_sleep realtime_frames_local rollout_budget rollout_image_blobs runtime_metrics
  statsig_gates`,
  // The wording, layout and size of the prompt.
  `command_sessions_world_state compact_filesystem_context compaction_image_budget
  compress_skill_paths deferred_tool_world_state direct_tool_namespace_updates
  file_image_token_accounting image_resize_notice incremental_exec_tools incremental_tools
  incremental_tools_legacy omit_skill_descriptions omit_tool_namespace_descriptions
  per_environment_context powershell_shell_version prediction_preserve_parent_tools
  retain_client_developer_messages retain_client_tool_outputs safe_image_decoder
  skill_catalog_deltas suppress_model_change_announcements truthful_environment_status
  unified_image_budget untrusted_as_tool_output utc_environment_date`,
);

/**
 * Maps legacy keys to the disabled features that they set. The runtime applies keys in alphabetical order, so
 * `connectors = true` in the user's configuration would override `apps = false`.
 */
export const FEATURE_ALIASES: ReadonlyMap<string, string> = new Map([
  ['codex_hooks', 'hooks'],
  ['collab', 'multi_agent'],
  ['connectors', 'apps'],
  ['imagegenext', 'image_generation'],
  ['memory_tool', 'memories'],
  ['request_permissions', 'exec_permission_approvals'],
  ['telepathy', 'chronicle'],
]);

const CLASSIFIED_FEATURES = new Set([
  ...DISABLED_FEATURES,
  ...SANDBOX_FEATURES,
  ...NEUTRAL_FEATURES,
]);

/** The members of `runtimeFeatures` that this package does not know, such as a newer runtime's. */
export function getUnclassifiedFeatures(runtimeFeatures: readonly string[]): string[] {
  return runtimeFeatures.filter((name) => !CLASSIFIED_FEATURES.has(name));
}
