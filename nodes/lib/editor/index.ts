import './kit.css';

export { type ServerInfo, listServers, getBrowserUrl, request, requestJson, getProxyPath } from './api';
export {
  type ChangeListener,
  createSelectControl,
  type Control,
  createDictionaryControl,
  createCheckboxControl,
  createNumberControl,
  createTextControl,
} from './controls';
export { confirmDeletion } from './confirm-deletion';
export { defineDialog } from './dialog';
export { addAccessSection, addUrlRows } from './endpoint';
export { createIcon } from './field';
export { MessageCatalog } from './strings';
export type { Form } from './form';
export {
  createButton,
  formatCell,
  type Column,
  createCopyBox,
  createDataTable,
  createErrorMessage,
  createIconButton,
  createHint,
  AsyncResult,
} from './widgets';
