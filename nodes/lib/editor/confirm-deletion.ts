/** Asks in a modal notification, and resolves true if the user confirms. `subject` names what would be deleted. */
export function confirmDeletion(question: string, subject: string, buttonLabel: string): Promise<boolean> {
  return new Promise((resolve) => {
    const createButton = (
      text: string,
      isConfirmed: boolean,
    ): { text: string; class: string; click(): void } => ({
      text,
      class: isConfirmed ? 'primary' : '',
      click() {
        notification.close();
        resolve(isConfirmed);
      },
    });
    const notification = RED.notify($('<p>').text(question).append('<br>', $('<code>').text(subject)), {
      type: 'warning',
      modal: true,
      fixed: true,
      buttons: [createButton(RED._('common.label.cancel'), false), createButton(buttonLabel, true)],
    });
  });
}
