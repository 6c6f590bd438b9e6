// The service worker, whose one job is to open the conversation of a notification that is pressed.

addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(clients.openWindow(event.notification.data));
});
